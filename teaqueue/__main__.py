from teaqueue.cli.main import teaqueue

if __name__ == "__main__":
    teaqueue()
