# What the rows of go.py need. tests/interop/go.mk has the rule.

bench: $(BUILD)/interop/scenes/new/stripped
