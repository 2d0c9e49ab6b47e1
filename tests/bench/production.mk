# What the rows of production.py need. SOAK_SECONDS=600 runs the soak in full.

bench: $(BUILD)/tests/programs/steady
