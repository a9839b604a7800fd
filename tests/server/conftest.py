import pytest


@pytest.fixture
def project(new_project, formal_model):
    return new_project(formal_model)
