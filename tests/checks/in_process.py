"""The command, with no process of its own to start."""

import sys
from unittest.mock import patch

from click.testing import CliRunner

from surehand.cli import main


def command(*arguments):
    with patch.object(sys, "path", [*sys.path]):
        return CliRunner().invoke(main, arguments, catch_exceptions=False)
