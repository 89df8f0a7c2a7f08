import os
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.slow

WORLD = Path(__file__).with_name("world.py")
where = pytest.mark.parametrize("where", ["--local", "--remote"])


def simulate(folder, *args):
    env = {**os.environ, "PYTHONPATH": str(WORLD.parent.parent)}
    command = [sys.executable, WORLD, folder, *args]
    return subprocess.run(command, capture_output=True, text=True, env=env, check=False)


@where
@pytest.mark.parametrize("seed", list("123456"))
def test_random_operations_under_faults_lose_nothing(tmp_path, where, seed):
    done = simulate(tmp_path, "random", seed, where, *["--rollover"] * (int(seed) % 2))
    assert done.returncode == 0, done.stderr


@where
def test_the_simulation_fails_without_the_compare_and_swap(tmp_path, where):
    done = simulate(tmp_path, "random", "1", where, "--without-compare-and-swap")
    assert "AssertionError: lost: " in done.stderr


@where
@pytest.mark.parametrize("fault", ["kill", "interrupt", "full-disk"])
@pytest.mark.parametrize("operation", ["append", "edit", "run"])
def test_a_fault_at_each_step_in_turn_loses_nothing(tmp_path, where, fault, operation):
    done = simulate(tmp_path, "every-step", operation, fault, where)
    assert done.returncode == 0, done.stderr
