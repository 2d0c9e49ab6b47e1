# OpenTelemetry's own decoders, generated from its protobuf definitions, for `make interop`.

OTLP_DECODERS := @opentelemetry/otlp-transformer@0.205.0

interop-build: $(INTEROP)/otlp/.installed

$(INTEROP)/otlp/.installed: tests/interop/otlp.mk
	@mkdir -p $(@D)
	npm install --prefix $(@D) --ignore-scripts --no-audit --no-fund --loglevel error $(OTLP_DECODERS)
	@touch $@
