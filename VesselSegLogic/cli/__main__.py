"""Run the command as ``python -m VesselSegLogic.cli``."""

import sys

from . import main

sys.exit(main())
