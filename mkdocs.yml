# `make docs` builds site/index.html. Page paths are relative to the repository: see the hook.
site_name: adaptbench
use_directory_urls: false # so that the site opens from disk
hooks: [docs/site/hooks.py]
extra_css: [docs/site/style.css]

theme:
  name: readthedocs
  highlightjs: false # it loads from a CDN

validation:
  anchors: warn
  unrecognized_links: warn

markdown_extensions:
  - pymdownx.superfences
  - pymdownx.highlight: { noclasses: true }

plugins:
  - mkdocstrings:
      handlers:
        python:
          paths: [.venv/typing]
          options:
            docstring_style: google
            docstring_section_style: list
            filters: ["!^_"]
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            show_root_full_path: false
            show_root_heading: true
            show_signature_annotations: true
            show_source: false

nav:
  - README.md
  - Benchmark:
      - docs/results.md
      - docs/protocol.md
      - docs/statistics.md
      - docs/tuning.md
      - docs/speed.md
  - Usage:
      - docs/running.md
      - docs/suites.md
      - docs/cluster.md
      - docs/reports.md
      - docs/analysis.md
      - docs/run-directory.md
      - docs/plugins.md
      - docs/encoders.md
      - docs/custom-families.md
  - Methods:
      - docs/methods/README.md
      - docs/methods/validation.md
      - docs/methods/ppo.md
      - docs/methods/pdvf.md
      - docs/methods/ppo-dyn.md
      - docs/methods/ppo-stack.md
      - docs/methods/rl2.md
      - docs/methods/transformer.md
      - docs/methods/cadm.md
      - docs/methods/varibad.md
      - docs/methods/maml.md
      - docs/methods/rma.md
      - docs/methods/sac.md
      - docs/methods/pearl.md
  - Families:
      - docs/families/README.md
      - docs/families/admission.md
      - docs/families/spaceship.md
      - docs/families/swimmer.md
      - docs/families/ant-wind.md
      - docs/families/ant-legs.md
      - docs/families/spaceship-thrust.md
      - docs/families/swimmer-motors.md
      - docs/families/pendulum-gain.md
      - docs/families/puck.md
      - docs/families/spaceship-wiring.md
      - docs/families/spaceship-switch.md
      - docs/families/reacher-motors.md
      - docs/families/cheetah-motors.md
      - docs/families/cheetah-polarity.md
      - docs/families/cheetah-mass.md
      - docs/families/cheetah-crippled.md
      - docs/families/hopper-params.md
      - docs/families/walker-params.md
      - docs/families/cheetah-velocity.md
  - API reference:
      - docs/api/benchmark.md
      - docs/api/ppo.md
      - docs/api/sac.md
      - docs/api/environments.md
  - Development:
      - docs/architecture.md
      - CONTRIBUTING.md
      - CHANGELOG.md
