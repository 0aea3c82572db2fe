"""The quick run of the program fuzzer. docs/testing.md has the command for a long one."""

import pytest
from fuzz_programs import check
from random_programs import draw_program
from shrinking import shrunk

BATCHES = 8
PROGRAMS = {"reference": 640, "cpu": 200, "cuda": 24}


@pytest.mark.parametrize("batch", range(BATCHES))
def test_random_programs_give_what_eager_does(backend, batch):
    seeds = range(batch, PROGRAMS[backend], BATCHES)
    counts, failed = check(seeds, [backend])
    assert not failed, f"shrink it with: python tests/python/fuzz_programs.py {failed[0]} 1 --backends {backend}"
    assert counts["programs"] >= 0.8 * len(seeds)
    assert counts["steps left out"] <= 0.5 * counts["steps"]


def test_a_failure_shrinks_to_the_step_at_fault():
    def sorts(program):
        return any("np.sort" in step for step in program.steps)

    program = next(each for each in map(draw_program, range(0, 900, 3)) if sorts(each) and len(each.steps) > 15)
    smallest = shrunk(program, sorts)
    assert [sorts(smallest), len(smallest.steps), len(smallest.outputs)] == [True, 1, 1]
