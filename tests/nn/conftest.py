import pytest
import torch


@pytest.fixture(autouse=True)
def seeded():
    """Also one thread: these tensors are too small for more to help."""
    torch.manual_seed(0)
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(threads)
