bench: $(BUILD)/tests/programs/bursts
