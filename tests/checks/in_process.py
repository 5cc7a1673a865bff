"""The command, with no process of its own to start."""

import logging
import sys
from unittest.mock import patch

from click.testing import CliRunner

from surehand.cli import main


def command(*arguments):
    logger = logging.getLogger("surehand")
    level = logger.level
    try:
        with patch.object(sys, "path", [*sys.path]):
            return CliRunner().invoke(main, arguments, catch_exceptions=False)
    finally:
        logger.setLevel(level)
