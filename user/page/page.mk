# The page of `convert --format html` is put together here, and embedded by page.c.

TSC ?= tsc
PAGE := $(BUILD)/user/page
PAGE_SCRIPTS := $(sort $(wildcard user/page/script/*.js))

# The page's policy admits an element by the hash of its text, which starts with a line break.
policy_hash = $$({ echo; cat $(1); } | sha256sum | cut -c -64 | \
	tr a-f A-F | basenc -d --base16 | base64)

$(PAGE)/whole.js: $(PAGE_SCRIPTS)
	@mkdir -p $(@D)
	cat $^ > $@

$(PAGE)/whole.html: user/page/page.html user/page/page.css $(PAGE)/whole.js
	sed -e "s|@STYLE_HASH@|$(call policy_hash,user/page/page.css)|" \
		-e "s|@SCRIPT_HASH@|$(call policy_hash,$(PAGE)/whole.js)|" \
		-e '/^@STYLE@$$/r user/page/page.css' -e '/^@SCRIPT@$$/r $(PAGE)/whole.js' \
		-e '/^@[A-Z]*@$$/d' $< > $@

$(PAGE)/page.o: $(PAGE)/whole.html
$(PAGE)/page.o: ALL_CFLAGS += -Wa,-I$(BUILD)

.PHONY: lint-page

lint: $(if $(filter $(or $(L),%),$(PAGE_SCRIPTS)),lint-page)

lint-page:
	@$(TSC) --project user/page/script

$(BUILD)/tests/check: $(addprefix $(PAGE)/,grid.o rank.o stacks.o)
