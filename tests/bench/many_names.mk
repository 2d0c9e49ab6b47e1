# What the rows of many_names.py need.

bench: $(addprefix $(BUILD)/tests/programs/,binaries/host binaries/generator deny)
