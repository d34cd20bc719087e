import zipfile
from pathlib import Path

from hatchling.builders.wheel import WheelBuilder

ROOT = Path(__file__).parent.parent


def test_the_wheel_holds_every_file_of_the_package(tmp_path):
    [wheel] = WheelBuilder(str(ROOT)).build(directory=str(tmp_path), versions=["standard"])
    with zipfile.ZipFile(wheel) as archive:
        packed = {name for name in archive.namelist() if ".dist-info/" not in name}
    files = [path for path in (ROOT / "tracer").rglob("*") if path.is_file()]
    assert packed == {p.relative_to(ROOT).as_posix() for p in files if "__pycache__" not in p.parts}
    assert {"tracer/examples/pool_example.py", "tracer/py.typed"} <= packed
