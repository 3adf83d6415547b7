from recurra.pipeline.cli import main

main()
