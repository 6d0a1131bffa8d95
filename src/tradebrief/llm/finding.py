"""One fault in a reply. Checks, results and errors all hold these."""

from dataclasses import asdict, dataclass
from typing import Literal

Severity = Literal["error", "warning"]


@dataclass(frozen=True, slots=True)
class Finding:
    """One thing wrong with a reply. `path` is a JSON Pointer into it, empty for the whole."""

    code: str
    severity: Severity
    path: str
    message: str
    remedy: str

    def to_dict(self) -> dict[str, str]:
        return asdict(self)

    def __str__(self) -> str:
        place = f" at {self.path}" if self.path else ""
        return f"{self.severity} {self.code}{place}: {self.message}; {self.remedy}"
