"""What this machine's processor is quick at."""


def faster_precision(device: str) -> str:
    """AMD's processors multiply bfloat16 twice as fast as float32, from Zen 4 on. Intel's instruction is no faster."""
    import llvmlite.binding as llvm  # slow to import, and most runs never ask

    features = llvm.get_host_cpu_features()
    is_faster = features.get("avx512bf16") and features.get("sse4a")  # which only AMD's have
    return "bfloat16" if device == "cpu" and is_faster else "float32"
