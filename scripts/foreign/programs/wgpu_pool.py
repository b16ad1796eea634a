"""Runs the pass of `wgpu_pass` in four forked workers, which `multiprocessing` ends through `_exit`."""

import multiprocessing

import wgpu_pass


def work(_: int) -> list[int]:
    return wgpu_pass.compute()


with multiprocessing.get_context("fork").Pool(4, maxtasksperchild=1) as pool:
    print(pool.map(work, range(4), chunksize=1))
