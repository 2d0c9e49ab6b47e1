# For `make interop`: OpenTelemetry's own decoders, and the Aspire dashboard as a real receiver.

OTLP_DECODERS := @opentelemetry/otlp-transformer@0.205.0

interop-build: $(INTEROP)/otlp/.installed

$(INTEROP)/otlp/.installed: tests/interop/otlp.mk
	@mkdir -p $(@D)
	npm install --prefix $(@D) --ignore-scripts --no-audit --no-fund --loglevel error $(OTLP_DECODERS)
	@touch $@

ASPIRE_PACKAGE := aspire.dashboard.sdk.linux-$(if $(filter aarch64%,$(MACHINE)),arm64,x64)
ASPIRE_VERSION := 13.6.5
ASPIRE := $(INTEROP)/aspire/$(ASPIRE_PACKAGE)/$(ASPIRE_VERSION)/tools/Aspire.Dashboard

interop-build: $(ASPIRE)
interop: export ASPIRE_DASHBOARD := $(abspath $(ASPIRE))

$(ASPIRE):
	$(DOTNET) restore tests/interop/aspire --verbosity quiet --packages $(INTEROP)/aspire \
		--artifacts-path $(abspath $(INTEROP))/aspire-build \
		-p:AspirePackage=$(ASPIRE_PACKAGE) -p:AspireVersion=$(ASPIRE_VERSION)
