import pytest


@pytest.fixture
def bare(repo):
    repo.git("rm", "-q", "graph.yaml")
    repo.commit()
    return repo
