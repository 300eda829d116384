import os
import subprocess
import sys
import zlib

from rltm_jax.disk.cache import prune

COMPILE = """if True:
    import jax, pathlib, os
    from jax.experimental.compilation_cache.compilation_cache import reset_cache
    from rltm_jax.runs.compiled import use_compilation_cache

    def start_and_compile():
        jax.config.update("jax_compilation_cache_dir", None)
        reset_cache(), jax.clear_caches(), use_compilation_cache()
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
        jax.jit(jax.lax.sin)(1.0)
        (entry,) = pathlib.Path(os.environ["RLTM_CACHE"]).glob("compiled/*sin*-cache")
        return entry

    written = start_and_compile().stat().st_mtime_ns
    assert (entry := start_and_compile()).stat().st_mtime_ns == written
    entry.write_bytes(entry.read_bytes()[:100])
    assert start_and_compile().stat().st_size > 100"""


def test_a_cut_program_is_compiled_again_and_a_whole_one_is_kept(tmp_path):
    environment = os.environ | {"RLTM_CACHE": str(tmp_path)}
    subprocess.run(
        [sys.executable, "-W", "error::UserWarning", "-c", COMPILE], env=environment, check=True
    )


def test_the_least_recently_used_entries_go_first(tmp_path):
    content = zlib.compress(b"program")
    for name, (used, written) in {"a": (9, 1), "b": (2, 2), "c": (3, 3), "d": (4, 4)}.items():
        (tmp_path / f"{name}-cache").write_bytes(content)
        os.utime(tmp_path / f"{name}-cache", (used, written))
    (tmp_path / "other").touch()
    prune(tmp_path, "*-cache", 2 * len(content), zlib.decompress)
    assert sorted(path.name for path in tmp_path.glob("[!.]*")) == ["a-cache", "d-cache", "other"]
