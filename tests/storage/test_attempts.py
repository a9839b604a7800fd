import pytest

from backtalk.storage.database import Database, version_history
from backtalk.storage.database.attempts import CHOICES, Attempt, add_attempts, number_attempts, references_evidence


@pytest.fixture
def connection(tmp_path):
    with Database(tmp_path / "feedback.db").writing() as connection:
        yield connection


def attempt(connection, version, against, evidence=CHOICES, verdict="inconclusive"):
    made = [Attempt(version, against, evidence)]
    (number,) = number_attempts(connection, made)
    add_attempts(connection, made)
    version_history.add_verdict(connection, version, against, verdict, 40)
    return number


def test_only_an_earned_promotion_starts_the_count_again(connection):
    assert [attempt(connection, version, 0) for version in (1, 2, 1)] == [1, 2, 1]
    version_history.add_switch(connection, 2, "hand")
    assert attempt(connection, 3, 2) == 3
    version_history.add_switch(connection, 3, "verdict")
    assert attempt(connection, 4, 3) == 1
    version_history.add_switch(connection, 2, "rollback")
    assert attempt(connection, 5, 2, verdict="better") == 4
    version_history.add_switch(connection, 5, "hand")
    assert attempt(connection, 6, 5) == 1
    version_history.add_switch(connection, 3, "hand")
    assert attempt(connection, 7, 3) == 2
    version_history.add_switch(connection, 0, "hand")
    assert attempt(connection, 8, 0) == 5


def test_verdicts_of_an_earlier_release_count_as_attempts_if_they_could_promote(connection):
    for version, judged in [(1, 12), (2, 40), (2, 40), (3, 40)]:
        version_history.add_verdict(connection, version, 0, "inconclusive", judged)
    assert attempt(connection, 2, 0, references_evidence(40, "same")) == 1
    assert attempt(connection, 4, 0, references_evidence(40, "same")) == 3
    assert attempt(connection, 2, 0, references_evidence(40, "same")) == 1
    assert attempt(connection, 2, 0, references_evidence(40, "other")) == 4
