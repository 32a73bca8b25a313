import pytest

from tests.support.commands import outlane
from tests.support.servers import servers


@pytest.fixture(scope="session")
def servers_model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("servers")
    servers().to_csv(folder / "train.csv", index=False)
    assert outlane("train", folder / "train.csv", "--output", folder / "model.outlane").code == 0
    return folder / "model.outlane"
