"""The machinery under the engine: compiling, packing, threads and fast arithmetic."""
