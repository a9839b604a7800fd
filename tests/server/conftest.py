import threading

import pytest
import services


@pytest.fixture
def project(new_project, formal_model):
    return new_project(formal_model)


@pytest.fixture
def projects_for(new_project, formal_model, monkeypatch):
    return services.labelling_projects(new_project, formal_model, monkeypatch)


@pytest.fixture
def paced(monkeypatch):
    """The engine makes one call for each release of the semaphore. `calls` has the sentences of each call."""
    pace, real = threading.Semaphore(0), services.Labelling.translate
    pace.calls = []

    def translate(engine, sentences):
        if sentences:
            pace.calls.append(sentences)
            assert pace.acquire(timeout=60)
        return real(engine, sentences)

    monkeypatch.setattr(services.Labelling, "translate", translate)
    yield pace
    pace.release(1000)
