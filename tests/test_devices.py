"""Accelerators, as far as a CPU can stand in for them."""

import pytest
import torch

import lineament
from lineament.devices import choose_device

NO_KERNEL = "CUDA error: no kernel image is available for execution on the device"


@pytest.fixture
def machine(monkeypatch):
    """It has CUDA and MPS. A broken one fails only when a result is awaited, as CUDA does."""
    ones = torch.ones

    class OnDevice(torch.Tensor):
        @property
        def device(self):
            return torch.device(machine.tried[-1])

        def cpu(self):
            if self.device.type in machine.broken:
                raise RuntimeError(f"{NO_KERNEL}\nFor debugging consider passing...")
            return self

    def machine(*size, device):
        machine.tried.append(device)
        return ones(*size).as_subclass(OnDevice)

    machine.tried, machine.broken = [], ()
    monkeypatch.delenv("LOCAL_RANK", raising=False)
    monkeypatch.setattr(torch, "ones", machine)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.mps, "is_available", lambda: True)
    return machine


@pytest.mark.parametrize(
    ("broken", "chosen"), [((), "cuda"), (("cuda",), "mps"), (("cuda", "mps"), "cpu")]
)
def test_auto_takes_the_first_device_that_runs(machine, caplog, broken, chosen):
    machine.broken = broken
    assert choose_device() == torch.device(chosen)
    assert caplog.messages == [f"not using {kind}: {NO_KERNEL}" for kind in broken]


def test_named_device_that_cannot_run_gives_the_cause(machine):
    machine.broken = ("cuda",)
    with pytest.raises(lineament.SettingsError) as caught:
        choose_device("cuda:1")
    assert str(caught.value) == f"device 'cuda:1' is not available ({NO_KERNEL}); try cpu"


def test_unknown_device_gives_the_cause():
    with pytest.raises(lineament.SettingsError, match=r"'gpu' is not available \(Expected one of"):
        choose_device("gpu")


def test_under_torchrun_each_process_keeps_to_its_own_card(machine, monkeypatch):
    monkeypatch.setenv("LOCAL_RANK", "1")
    assert choose_device() == choose_device("cuda") == torch.device("cuda:1")
    machine.broken = ("cuda",)
    with pytest.raises(lineament.SettingsError, match="cuda:1"):
        choose_device()


def test_cpu_needs_no_trial(machine, monkeypatch, caplog):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(torch.mps, "is_available", lambda: False)
    assert choose_device() == choose_device("cpu") == torch.device("cpu")
    assert (machine.tried, caplog.messages) == ([], [])
