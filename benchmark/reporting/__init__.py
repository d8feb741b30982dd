"""Tables and figures from stored scores. Nothing here imports torch or MuJoCo.

Each subpackage imports only those before it:

    loading     score files and run directories -> per-seed returns
    analysis    normalized scores, estimates and rankings
    rendering   tables, figures and pages
"""

from ..storage.output import OutputSummary
from .build import Report, report
from .exporting import export
from .reference import derive_anchors, rebuild_reference

__all__ = ["OutputSummary", "Report", "derive_anchors", "export", "rebuild_reference", "report"]
