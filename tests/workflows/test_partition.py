from backtalk.progress import Progress
from backtalk.storage.database.parts import MIN_JUDGED
from backtalk.workflows.judge.partition import partition_sources
from backtalk.workflows.workspace import Workspace


def test_a_small_log_holds_out_enough_sources_that_can_be_judged_on(new_project):
    lines = [(f"Parcel {at} is late.", f"Paket {at} ist spät.") for at in range(70)]
    joined = [(f"{a} {b}", f"{x} {y}") for (a, x), (b, y) in zip(lines[:15], lines[15:30], strict=True)]
    project = new_project("m", *({"source": source, "correction": text} for source, text in lines + joined))
    assert len(partition_sources(Workspace(project.path, Progress())).held_out_data.judged) == MIN_JUDGED
