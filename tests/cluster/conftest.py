import pytest

from sparring.infra.cluster import kept_local


class Nodes:
    """A real cluster on this machine: a head without cores, and nodes of one core each."""

    def __init__(self, cluster, starting):
        self._cluster, self._starting, self.workers = cluster, starting, []
        with starting():
            cluster.add_node(num_cpus=0, include_dashboard=False)
        self.address = cluster.address

    def add(self):
        with self._starting():
            self.workers.append(self._cluster.add_node(num_cpus=1))

    def kill(self):
        self._cluster.remove_node(self.workers.pop(0), allow_graceful=False)


@pytest.fixture
def nodes():
    from ray.cluster_utils import Cluster

    with kept_local() as starting:
        cluster = Cluster()
        try:
            nodes = Nodes(cluster, starting)
            nodes.add()
            nodes.add()
            yield nodes
        finally:
            cluster.shutdown()
