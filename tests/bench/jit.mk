# What the rows of jit.py need.

bench: $(BUILD)/tests/programs/runtime
