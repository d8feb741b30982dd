"""Terminal output with Rich's markup disabled, so that user-defined names print verbatim."""

from rich.console import Console


def create_console(stderr: bool = False) -> Console:
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False)


def print_message(message: str) -> None:
    """Print a status message to standard error."""
    create_console(stderr=True).print(message, soft_wrap=True)
