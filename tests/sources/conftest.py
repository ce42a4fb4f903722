import pytest

from linsep.sources.local_cluster import local_cluster


@pytest.fixture(scope="package")
def cluster():
    """A scheduler and two worker processes on loopback."""
    with local_cluster(2) as started:
        yield started


@pytest.fixture
def client(cluster):
    with cluster.get_client() as connected:
        yield connected
