"""Where TFDV cannot load."""

import os

import pytest

from recurra.errors import RecurraError
from recurra.pipeline.processes import Child

OLD_GLIBC = "libc.so.6: version `GLIBC_2.38' not found"


def test_a_job_that_cannot_load_tfdv_is_told_why_and_where_it_can(write):
    broken = write("site/tensorflow_data_validation.py", f"raise ImportError({OLD_GLIBC!r})")
    paths = [str(broken.parent), *filter(None, [os.environ.get("PYTHONPATH")])]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(paths)}

    with (
        Child("recurra.data.validation:validate", {}, environment=environment) as child,
        pytest.raises(RecurraError) as raised,
    ):
        child.result()

    message = str(raised.value)
    assert "Traceback" not in message
    assert OLD_GLIBC in message
    assert "Linux with Python 3.11" in message
    assert "glibc 2.39 or later and Python 3.12 or 3.13" in message
