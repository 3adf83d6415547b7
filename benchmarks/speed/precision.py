"""Times a job's training step at each `training.precision`, on this machine's best device."""

from timing import print_header, print_row

from recurra.pipeline.training.devices import choose_devices, use_training_threads

PRECISIONS = ("float32", "mixed_bfloat16", "mixed_float16")


def main() -> None:
    use_training_threads()
    devices = choose_devices("auto")
    from device_cases import CASES, milliseconds, training_step

    print_header(f"Model, on the {devices.kind.upper()}", *(f"{each}, ms" for each in PRECISIONS))
    for case in CASES:
        times = milliseconds(*(training_step(case, devices, each)[0] for each in PRECISIONS))
        print_row(str(case), *(f"{each:.1f}" for each in times))


if __name__ == "__main__":
    main()
