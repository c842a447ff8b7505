"""triage-node work"""

from triage_node.cli.options import Config, DataDir
from triage_node.cli.serve import HttpPort, ModelFile, Workers, keep_to_one_thread


def work(
    config: Config = None,
    data_dir: DataDir = None,
    http_port: HttpPort = None,
    model: ModelFile = None,
    workers: Workers = None,
) -> None:
    """Run only workers, for nodes that share a database. Give it the nodes' settings."""
    keep_to_one_thread()

    from triage_node.settings.loading import load_settings

    settings = load_settings(
        config, data_dir=data_dir, http_port=http_port, model=model, workers=workers
    )

    from triage_node import node

    stop = node.stop_signal()
    with node.working(settings, stop):
        stop.wait()
