"""Installs the four top-level folders under `recurra`: users have their own data and models."""

from pathlib import Path

from setuptools import find_packages, setup

FOLDERS = ["pipeline", "models", "data", "serving"]

# TFDV 1.21 needs glibc 2.39, which Debian 12 lacks; 1.16.1 stops at Python 3.11.
OLD_STACK = "sys_platform == 'linux' and python_version < '3.12'"
NEW_STACK = "sys_platform != 'linux' or python_version >= '3.12'"

setup(
    name="recurra",
    version="0.1.0",
    description="Turns sequence data into a tracked, served recurrent model.",
    long_description=Path("README.md").read_text(encoding="utf-8"),
    long_description_content_type="text/markdown",
    license="Apache-2.0",
    python_requires=">=3.11,<3.14",  # TFDV has no build for a later one.
    package_dir={"recurra": "pipeline/_root"} | {f"recurra.{name}": name for name in FOLDERS},
    packages=["recurra", "recurra.media"]
    + [f"recurra.{name}" for name in FOLDERS]
    + [
        f"recurra.{name}.{package}"
        for name in FOLDERS
        for package in find_packages(name, exclude=["_root*"])
    ],
    package_data={"": ["py.typed", "*.html"]},
    entry_points={"console_scripts": ["recurra = recurra.pipeline.cli:main"]},
    install_requires=[
        f"tensorflow-data-validation==1.16.1; {OLD_STACK}",
        f"tensorflow==2.16.2; {OLD_STACK}",
        f"tensorflow-text==2.16.1; {OLD_STACK}",
        f"dill; {OLD_STACK}",  # TFDV 1.16 imports it without declaring it.
        f"tensorflow-data-validation>=1.21; {NEW_STACK}",
        f"tensorflow>=2.21; {NEW_STACK}",
        f"tensorflow-text>=2.21; {NEW_STACK}",
        "numpy<2.4",  # TensorFlow 2.21 fails to import with NumPy 2.6.
        f"keras>=3.15,<3.16; {OLD_STACK}",  # 3.16 can save no model under NumPy 1.
        f"keras>=3.16,<4; {NEW_STACK}",
        "mlflow>=3.19,<4",
        "apache-beam",
        "conllu",
        "dbos>=3.9,<4",
        "fastapi>=0.142",  # The first with telemetry, and the switch for it.
        "filelock",
        "grpcio",
        "httpx",
        "jinja2",
        "matplotlib",
        "openpyxl",
        "orjson",
        "pandas",
        "pillow>=11",
        "prometheus-client",
        "protobuf",
        "psutil",
        "psycopg[binary]",  # SQLAlchemy loads it by name.
        "pyarrow",
        "pydantic>=2.7",
        "pydantic-core",
        "python-dateutil",
        "pyyaml",
        "requests",
        "rich",
        "sacrebleu>=2",
        "scikit-learn",
        "scipy",
        "sentencepiece",
        "seqeval",
        "sqlalchemy>=2",
        "starlette",
        "tensorflow-metadata",
        "tensorflow-serving-api",
        "typer",
        "uvicorn[standard]",
        "uvloop",
    ],
    extras_require={
        "gpu": ["tensorflow[and-cuda]; sys_platform == 'linux'"],
        "media": ["av>=19", "jiwer>=4", "mido", "soundfile>=0.14"],
        "s3": ["boto3>=1.28", "botocore>=1.31"],  # The first to read AWS_ENDPOINT_URL.
        "tune": ["optuna>=4"],
        "dev": [
            "hypothesis",
            "import-linter",
            "kubernetes-validate",
            "mypy",
            "playwright",
            "polars",
            "pytest",
            "pytest-xdist>=3.8",
            "ruff",
            "schemathesis",
            "types-boto3",
            "types-psutil",
            "types-python-dateutil",
            "types-PyYAML",
            "types-requests",
        ],
    },
)
