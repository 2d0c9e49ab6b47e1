# `make test-install`: builds a clone of HEAD twice, so it is apart from `make test`. Debian only.

.PHONY: test-install

test-install: all
	BUILD=$(abspath $(BUILD)) CC='$(CC)' $(PYTHON) tests/support/run.py tests/install $(T)
