import os

import pytest
import torch
from exporting import HAS_TORCHSCRIPT

import gemm_jit

collect_ignore = [] if HAS_TORCHSCRIPT else ["microscaled_test.py"]  # its reference, ModelOpt, needs that

# Inductor's search for vector instructions would take longer than its tests. It remembers the answer, so no test may
# change it alone.
os.environ["TORCHINDUCTOR_VEC_ISA_OK"] = "0"


@pytest.fixture(scope="session")
def database(tmp_path_factory):
    return os.environ.get("GEMM_JIT_TEST_DB") or tmp_path_factory.mktemp("gemm-jit") / "kernels.db"


@pytest.fixture(scope="session", autouse=True)
def predicting(database):
    """Tests compile one kernel for each problem. One that configures otherwise calls this to go back."""

    def configure():
        gemm_jit.configure(mode="predict", database=database)

    configure()
    return configure


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def device(request):
    return request.param


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and not torch.cuda.is_available():
        pytest.skip("there is no GPU")


@pytest.fixture
def fresh_inductor(predicting):
    from torch._dynamo.utils import counters
    from torch._inductor import config
    from torch._inductor.utils import fresh_cache

    from gemm_jit.torch import _compile_offers

    counters.clear()
    _compile_offers.offered_in_this_process.clear()
    torch.compiler.reset()
    with fresh_cache(), config.patch(_pre_fusion_custom_pass=None, post_grad_custom_post_pass=None):
        yield
    _compile_offers.offered_in_this_process.clear()
    torch.compiler.reset()
    predicting()
