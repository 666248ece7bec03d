"""systemd, as far as it makes a service's command line."""

from ._entry import check
from ._entry import service_findings as service_findings
from ._service import Service as Service
from ._service import find_service as find_service
from ._service import flag_values as flag_values
from ._service import load
from ._versions import SystemdVersion as SystemdVersion

__all__ = ["check", "load"]
