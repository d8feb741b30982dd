"""Discovers families, and specifies one so that another process can rebuild it."""

from pathlib import Path
from typing import Any

import numpy as np

from adaptbench import environments
from adaptbench.environments import BUILTIN_FAMILIES, Family, FamilyOptions, GymFamily

from ..core.checksums import compute_path_checksum, list_module_files, load_released_checksums
from ..core.names import validate_name
from ..core.seeding import compute_digest
from ..storage.records import StoredModel
from .registry import PluginKind, PluginRegistry
from .sources import SourceSnapshot

FAMILIES: PluginKind[GymFamily] = PluginKind(
    noun="family",
    entry_point_group="adaptbench.families",
    hint="it needs a GymFamily at the top level",
    get_plugin_name=lambda value, _: (
        validate_name(value.name) if isinstance(value, GymFamily) else None
    ),
    import_context=environments.filter_mujoco_warnings,
)


class FamilySpec(StoredModel):
    """A serializable description of a family: built-in, unless `source` or `variation` is set."""

    name: str
    options: FamilyOptions = FamilyOptions()
    validation: bool = False
    source: SourceSnapshot | None = None
    variation: environments.MujocoVariation | None = None

    def build(self) -> Family:
        if self.source is not None:
            with FAMILIES.import_context():
                module = self.source.load_module()
            declaration = FAMILIES.select_plugin(self.source.origin, module, self.name)
            family = declaration.build(self.options)
        elif self.variation is not None:
            family = self.variation.create_gym_family(self.name).build(self.options)
        else:
            family = environments.build_builtin_family(self.name, self.options)
        return family.for_validation() if self.validation else family

    def list_unreleased_modules(self) -> dict[str, tuple[str, str | None]]:
        """Map the user's modules and edited built-in modules to their (path, checksum)."""
        family_modules = {name: environments.get_family_module(name) for name in BUILTIN_FAMILIES}
        released, modules = load_released_checksums(), {}
        for name, path in list_module_files(environments).items():
            is_shared = name in released and name not in family_modules.values()
            is_used = is_shared or name == family_modules.get(self.name)
            if is_used and (checksum := compute_path_checksum(path)) != released.get(name):
                modules[name] = path, checksum
        for name, module in self.source.unreleased_modules.items() if self.source else ():
            modules[name] = module.path, module.checksum
        return modules

    def format_version(self, family: Family) -> str:
        """Return the version that reports compare: `family.version+<hash of unreleased code>`."""
        hashes = {
            name: checksum
            for name, (_, checksum) in self.list_unreleased_modules().items()
            if name.startswith(environments.__name__)
        } | (self.source.fingerprints if self.source else {})
        return f"{family.version}+{compute_digest(hashes)[:8]}" if hashes else family.version


def create_family_registry(variation_names: tuple[str, ...] = ()) -> PluginRegistry[GymFamily]:
    return PluginRegistry(FAMILIES, reserved_names=(*BUILTIN_FAMILIES, *variation_names))


def find_family(name_or_file: str | Path, options: FamilyOptions | None = None) -> Family:
    """Build the family with that name, or the only family in that file."""
    name, source = str(name_or_file), None
    if name not in BUILTIN_FAMILIES:
        plugin = create_family_registry().find_one(name)
        name, source = plugin.name, plugin.origin.read_source()
    return FamilySpec(name=name, options=options or FamilyOptions(), source=source).build()


def get_family_identity(family: Family) -> dict[str, Any]:
    """Return the properties of `family` that are part of a job's key."""
    return {
        "name": family.name,
        "version": family.version,
        **({"model": family.model_checksum} if family.model_checksum else {}),
        "physics": family.physics,
        "horizon": family.horizon,
        "train": list(family.train),
        "test": list(family.test),
        # Rounded, because the last bit of a cosine differs between machines.
        "contexts": compute_digest(np.rint(family.contexts * 1e8).astype(np.int64).tolist())[:16],
    }
