# The checks of the TypeScript client. Set FAULTGATE to test against a binary of your own.

.PHONY: test-typescript lint-typescript

test-typescript: $(if $(FAULTGATE),,build) $(TYPESCRIPT_DEPS) ## Test the TypeScript client against the binary
	cd clients/typescript && npm run --silent prepare && FAULTGATE="$(abspath $(or $(FAULTGATE),$(DEBUG)))" npm test

lint-typescript: $(TYPESCRIPT_DEPS) ## Check it with prettier, eslint and tsc
	cd clients/typescript && npm run --silent lint
