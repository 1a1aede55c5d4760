demo:: stage
	'$(STAGE)/bin/upcc' -O -Wall -Wextra examples/pipeline.upc -o target/pipeline
	'$(STAGE)/bin/upcrun' -n 4 target/pipeline
