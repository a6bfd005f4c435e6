from show_code import functions_behind

ANALYSIS = """
def unused(): ...
def cell(): return table()
def table(): return [cell() for _ in range(SIZE)]
SIZE = 3
"""


def test_a_cell_shows_its_function_and_then_the_helpers_of_that():
    shown = functions_behind("analysis.table(analysis.SIZE)\nunused = 1", ANALYSIS)
    assert shown == ["def table(): return [cell() for _ in range(SIZE)]", "def cell(): return table()"]
