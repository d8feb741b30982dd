"""Tools for authors: create a plugin from a template, check it, and check a family's admission."""

from .admission import AdmissionResult, check_admission
from .admission_rule import Admission, evaluate_admission
from .checks import CheckError, check
from .scaffold import create_plugin

__all__ = [
    "Admission",
    "AdmissionResult",
    "CheckError",
    "check",
    "check_admission",
    "create_plugin",
    "evaluate_admission",
]
