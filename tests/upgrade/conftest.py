import pytest

from tests.support.releases import RELEASES, NoHistoryError, Release


@pytest.fixture(scope="module", params=RELEASES)
def release(request, prefect):
    try:
        release = Release(request.param)
    except NoHistoryError as absence:
        pytest.skip(str(absence))
    with release.process:
        yield release
