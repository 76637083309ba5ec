from ease_pipeline.cli import main

main()
