from sourcevet.cli import main

main(prog_name="sourcevet")
