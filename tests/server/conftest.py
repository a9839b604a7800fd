import pytest
import services


@pytest.fixture
def project(new_project, formal_model):
    return new_project(formal_model)


@pytest.fixture
def projects_for(new_project, formal_model, monkeypatch):
    return services.labelling_projects(new_project, formal_model, monkeypatch)
