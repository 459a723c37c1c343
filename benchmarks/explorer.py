"""t-SNE compared with scikit-learn and openTSNE, the `explore` command, and zooming in Chromium."""

import shutil
import time
from pathlib import Path

import numpy as np
from harness import (
    ENGLISH_CORPUS,
    NATMAL,
    compute_median_seconds,
    create_function_command,
    create_parser,
    run_process,
    start_benchmark,
)

TOOLS = ["natmal", "openTSNE", "scikit-learn"]
NEIGHBOR_COUNT = 10
# Chromium contacts its vendor's servers despite the --disable flags, so no host name may resolve.
CHROMIUM_FLAGS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ^NOTFOUND",
]


def compute_layout(tool, rows_path, output, perplexity):
    """Save the t-SNE layout of the rows, and return this process's CPU time.

    The peers get natmal's perplexity and its 500 steps, which is less work than their defaults.
    """
    rows = np.load(rows_path)
    if tool == "natmal":
        from natmal.visualization.projection import project_to_2d

        points = project_to_2d(rows, "tsne", 0)
    elif tool == "openTSNE":
        from openTSNE import TSNE

        tsne = TSNE(perplexity=perplexity, early_exaggeration_iter=100, n_iter=400, n_jobs=2)
        points = tsne.fit(rows)
    else:
        from sklearn.manifold import TSNE

        points = TSNE(perplexity=perplexity, max_iter=500, n_jobs=2).fit_transform(rows)
    np.save(output, points)
    return time.process_time()


def find_neighbor_indices(points):
    from sklearn.neighbors import NearestNeighbors

    return NearestNeighbors(n_neighbors=NEIGHBOR_COUNT).fit(points).kneighbors()[1]


def compare_layouts(benchmark, model_path):
    from sklearn.preprocessing import normalize

    from natmal import Vectors
    from natmal.visualization.tsne import PERPLEXITY

    unit_rows = normalize(Vectors.load(model_path, benchmark.args.limit).matrix)
    rows_path = benchmark.directory / "rows.npy"
    np.save(rows_path, unit_rows)
    outputs = {tool: rows_path.with_stem(tool) for tool in benchmark.args.layouts}
    commands = {
        tool: create_function_command(compute_layout, tool, rows_path, output, PERPLEXITY)
        for tool, output in outputs.items()
    }
    true_neighbors, rows = find_neighbor_indices(unit_rows), []
    for tool, runs in benchmark.alternate_commands(commands).items():
        layout_neighbors = find_neighbor_indices(np.load(outputs[tool]))
        recall = (true_neighbors[:, :, None] == layout_neighbors[:, None]).any(axis=2).mean()
        times = compute_median_seconds(runs), np.median([run.result for run in runs])
        rows.append([tool, *map("{:.1f}".format, times), round(runs[0].peak_mb), f"{recall:.1%}"])
    header = ["t-SNE", "Seconds", "CPU seconds", "Peak MB", f"Recall of {NEIGHBOR_COUNT} neighbors"]
    benchmark.print_table(f"{len(unit_rows):,} words, whole process", header, rows)


def measure_page(benchmark, model_path):
    from playwright.sync_api import sync_playwright

    page_path = benchmark.directory / "map.html"
    command = [*NATMAL, "explore", model_path, "-o", page_path, "--limit"]
    run_process([*command, 50])  # compiles kernels
    runs = benchmark.repeat_command([*command, benchmark.args.limit])
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=CHROMIUM_FLAGS
        )
        page = browser.new_page(viewport={"width": 1280, "height": 800})
        page.goto(page_path.as_uri())
        timings = page.evaluate(Path(__file__).with_name("explorer_timing.js").read_text())
    benchmark.add_run(**timings)
    frame_times = timings["frameMilliseconds"]
    rows = {
        "Command": f"{compute_median_seconds(runs):.1f} s, {runs[0].peak_mb:.0f} MB",
        "File size": f"{page_path.stat().st_size / 1e6:.2f} MB",
        "Page load": f"{timings['loadMilliseconds'] / 1000:.1f} s",
        "Zooming": f"{1000 / np.mean(frame_times):.0f} frames/s, slowest {max(frame_times):.0f} ms",
    }
    benchmark.print_table("natmal explore", ["Measurement", "Value"], rows.items())


def main():
    parser = create_parser(__doc__)
    parser.add_argument("--model", type=Path, help="default: train on English Wikipedia")
    parser.add_argument("--limit", type=int, default=20_000)
    parser.add_argument("--layouts", nargs="*", choices=TOOLS, default=TOOLS)
    with start_benchmark(parser) as benchmark:
        model_path = benchmark.args.model or benchmark.directory / "english.safetensors"
        if not benchmark.args.model:
            corpus = benchmark.decompress_data(ENGLISH_CORPUS)
            run_process([*NATMAL, "train", corpus, "-o", model_path])
        measure_page(benchmark, model_path)
        if benchmark.args.layouts:
            compare_layouts(benchmark, model_path)


if __name__ == "__main__":
    main()
