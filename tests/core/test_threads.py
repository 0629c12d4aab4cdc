"""The core's manners among threads, processes and signals."""

import os
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from importlib.util import find_spec

import numpy as np
import pytest
from joblib import Parallel, cpu_count, delayed
from threadpoolctl import threadpool_info, threadpool_limits

from saratr import GNDE, KGNDE, LaplaceGPClassifier, _core

needs_openmp = pytest.mark.skipif(
    not any(pool["user_api"] == "openmp" for pool in threadpool_info()), reason="built without OpenMP"
)
posix_only = pytest.mark.skipif(os.name != "posix", reason="needs fork and signals")


def run_python(code, **environment):
    done = subprocess.run(
        [sys.executable, "-c", code],
        env=os.environ | environment,
        capture_output=True,
        text=True,
        timeout=120,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def all_outputs(X, y):
    process = LaplaceGPClassifier(length_scale=1.0).fit(X, y)
    return np.hstack([GNDE(9).fit_transform(X, y), KGNDE(9).fit_transform(X, y), process.predict_proba(X)])


@needs_openmp
@pytest.mark.parametrize("shape", [(700, 600, 4), (2100, 20, 2), (200, 900, 2), (400, 1100, 2)])
def test_results_are_identical_on_any_number_of_threads(blobs, shape):
    X, y = blobs(*shape, np.float32)
    results = []
    for threads in (1, 2, 3):
        with threadpool_limits(threads, "openmp"):
            assert _core.thread_count() == threads
            results.append(all_outputs(X, y))
    np.testing.assert_array_equal(results[0], results[1])
    np.testing.assert_array_equal(results[0], results[2])


@needs_openmp
def test_omp_num_threads_is_obeyed():
    assert run_python("from saratr import _core; print(_core.thread_count())", OMP_NUM_THREADS="3") == "3"


@needs_openmp
def test_threadpool_limits_works_around_the_first_call():
    code = """
import sys, saratr, threadpoolctl
print("numpy" in sys.modules)
with threadpoolctl.threadpool_limits(1):
    from saratr import _core
    print(_core.thread_count())
print(_core.thread_count())
"""
    assert run_python(code, OMP_NUM_THREADS="3").split() == ["False", "1", "3"]


@needs_openmp
def test_a_cpu_quota_sets_the_default_but_not_a_chosen_count(monkeypatch):
    code = """
import concurrent.futures, joblib, os, threadpoolctl
joblib.cpu_count = lambda: 1
from saratr import _core
print(_core.thread_count(), concurrent.futures.ThreadPoolExecutor().submit(_core.thread_count).result())
with threadpoolctl.threadpool_limits(os.cpu_count() + 1, "openmp"):
    print(_core.thread_count() - os.cpu_count())
"""
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    assert run_python(code).split() == ["1", "1", "1"]
    processors = str(os.process_cpu_count())
    assert run_python(code, OMP_NUM_THREADS=processors).split() == [processors, processors, "1"]


def test_saratr_isa_chooses_the_build():
    level = _core.instruction_sets()[0]
    assert run_python("import saratr; print(saratr.instruction_set())", SARATR_ISA=level) == level


@pytest.mark.parametrize("first", ["saratr.kernels", "torch, sklearn.cluster"])
def test_it_works_beside_other_openmp_libraries_in_either_order(first):
    if not find_spec("torch"):
        pytest.skip("needs PyTorch")
    code = f"""
import {first}, saratr.kernels, sklearn.cluster, torch
x = torch.rand(500, 300)
sklearn.cluster.KMeans(2).fit(x.numpy())
print(torch.allclose(torch.from_numpy(saratr.kernels.kernel_matrix(x.numpy())), x @ x.T))
"""
    assert run_python(code) == "True"


def test_python_threads_can_fit_at_once(blobs):
    X, y = blobs(200, 30, 3)
    with ThreadPoolExecutor(3) as pool:
        for result in pool.map(all_outputs, [X] * 3, [y] * 3):
            np.testing.assert_array_equal(result, all_outputs(X, y))


def test_joblib_workers_share_the_cores(monkeypatch):
    def threads():
        from saratr import _core

        return _core.thread_count()

    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    assert max(Parallel(2)(delayed(threads)() for _ in range(2))) <= max(1, cpu_count() // 2)


@posix_only
def test_a_forked_child_does_not_hang():
    code = """
import multiprocessing, numpy as np
from saratr.kernels import kernel_matrix
def total(seed):
    return kernel_matrix(np.random.default_rng(seed).random((600, 50)), kernel="rbf").sum()
expected = total(0)
with multiprocessing.get_context("fork").Pool(1) as pool:
    print(pool.apply(total, (0,)) == expected)
"""
    assert run_python(code, OMP_NUM_THREADS="2") == "True"


@posix_only
def test_ctrl_c_stops_a_kernel_before_it_finishes(request):
    # The sender is a Python thread, so this also shows that the GIL is released.
    before = signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, before))
    n = 6000
    matrix = np.eye(n) + 1
    finished = []

    def interrupt_once_started():
        while matrix[0, 0] == 2 and not finished:
            pass
        os.kill(os.getpid(), signal.SIGINT)

    sender = threading.Thread(target=interrupt_once_started)
    with threadpool_limits(1), pytest.raises(KeyboardInterrupt):  # noqa: PT012
        sender.start()
        finished.append(_core.solve_positive(matrix, np.ones((n, 1))))
        sender.join()
    assert matrix[-1, -1] > 1.0002  # the factor's last pivot would be 1 + 1/2n


def test_the_caller_s_floating_point_mode_is_restored(blobs):
    all_outputs(*blobs(50, 5, 2))
    assert np.float32(1e-30) * np.float32(1e-10) > 0
