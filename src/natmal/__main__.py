from natmal.cli.main import run_console_script

raise SystemExit(run_console_script())
