"""Every benchmark: `python benchmarks`. To run only some, name them: `python benchmarks run garch`."""

import os
import platform
import sys
import tempfile
from pathlib import Path

import backtest_speed
import data_speed
import every_interface
import false_skill
import model_speed
import record_speed
import schedule_speed
import signal_speed
import trading_speed
import validate_speed
from harness import empty_home

MODULES = (
    model_speed,
    schedule_speed,
    signal_speed,
    data_speed,
    trading_speed,
    backtest_speed,
    validate_speed,
    record_speed,
)
CASES = {name: case for module in (*MODULES, every_interface, false_skill) for name, case in module.CASES.items()}

if __name__ == "__main__":
    if unknown := set(sys.argv[1:]) - set(CASES):
        sys.exit(f"There is no benchmark {', '.join(unknown)}. The choices are {', '.join(CASES)}.")
    print(f"{platform.machine()}, {os.cpu_count()} cores, Python {platform.python_version()}")
    for name in sys.argv[1:] or CASES:
        with tempfile.TemporaryDirectory() as folder, empty_home():
            CASES[name](Path(folder))
