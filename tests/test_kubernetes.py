"""What can be checked of the manifests without a cluster."""

import copy
import re
from pathlib import Path
from urllib.parse import urlsplit

import pytest
import typer.main
import yaml
from kubernetes_validate import ValidationError, validate

from recurra.errors import InputError
from recurra.pipeline.cli import app
from recurra.pipeline.cluster import Cluster
from recurra.pipeline.home import Home
from recurra.serving.names import CONFIG

ROOT = Path(__file__).resolve().parents[1]
DOCKERFILE = (ROOT / "Dockerfile").read_text()
HOME = Home(Path(re.search(r"RECURRA_HOME=(\S+)", DOCKERFILE)[1]))
COMPOSE = yaml.safe_load((ROOT / "compose.yaml").read_text())["services"]
FILES = {
    path.name: list(yaml.safe_load_all(path.read_text()))
    for path in sorted((ROOT / "kubernetes").glob("*.yaml"))
}
(KUSTOMIZATION,) = FILES.pop("kustomization.yaml")
(GPU_PATCH,) = FILES.pop("gpu.yaml")
OBJECTS = {f"{o['kind']}/{o['metadata']['name']}": o for file in FILES.values() for o in file}
PODS = {
    o["metadata"]["name"]: o["spec"]["template"]
    for o in OBJECTS.values()
    if "template" in o.get("spec", {})
}
OURS = ["recurra", "worker", "train"]


def of_kind(kind):
    return {o["metadata"]["name"]: o["spec"] for o in OBJECTS.values() if o["kind"] == kind}


def container(pod):
    (only,) = PODS[pod]["spec"]["containers"]
    return only


def environment(pod):
    return {
        entry["name"]: entry.get("value") or entry["valueFrom"]
        for entry in container(pod).get("env", [])
    }


def ports(pod):
    return {port["containerPort"] for port in container(pod).get("ports", [])}


def claims(pod):
    """By path, each mount of a volume that outlives the pod, under its claim's name."""
    volumes = {v["name"]: v.get("persistentVolumeClaim") for v in PODS[pod]["spec"]["volumes"]}
    return {
        mount["mountPath"]: mount | {"name": claim["claimName"]}
        for mount in container(pod)["volumeMounts"]
        if (claim := volumes.get(mount["name"]))
    }


def selected(labels):
    return {name for name, pod in PODS.items() if labels.items() <= labels_of(pod).items()}


def labels_of(pod):
    return pod["metadata"]["labels"]


def callers(pod, port):
    """Those whom the network policies let in, of our pods and a stranger with no label."""
    everyone = {*PODS, "stranger"}

    def matching(peer):
        assert set(peer) == {"podSelector"}
        labels = peer["podSelector"].get("matchLabels")
        return selected(labels) if labels else everyone

    policies = [
        policy
        for policy in of_kind("NetworkPolicy").values()
        if pod in matching({"podSelector": policy["podSelector"]})
    ]
    allowed = set() if policies else everyone
    for rule in (rule for policy in policies for rule in policy.get("ingress", [])):
        if not rule.get("ports") or port in [entry["port"] for entry in rule["ports"]]:
            allowed = allowed.union(*map(matching, rule.get("from") or [{"podSelector": {}}]))
    return allowed


@pytest.fixture
def options(tmp_path):
    """What the real command line makes of a pod's arguments."""

    def parse(pod):
        name, *words = container(pod)["args"]
        words = [str(tmp_path) if word in claims(pod) else word for word in words]
        return typer.main.get_command(app).commands[name].make_context(name, words).params

    return parse


@pytest.mark.parametrize("version", ["1.31", "1.37"])
@pytest.mark.parametrize("name", OBJECTS)
def test_an_object_fits_kubernetes_schema(name, version):
    assert validate(OBJECTS[name], version, strict=True) == version


@pytest.mark.parametrize(
    "mistake", [{"volumeMount": []}, {"args": ["--jobs", 0]}, {"ports": [{"name": "rest"}]}]
)
def test_the_schema_catches_a_mistake_deep_in_an_object(mistake):
    planted = copy.deepcopy(OBJECTS["Deployment/worker"])
    planted["spec"]["template"]["spec"]["containers"][0] |= mistake
    with pytest.raises(ValidationError) as caught:
        validate(planted, "1.37", strict=True)
    assert list(caught.value.path)[:5] == ["spec", "template", "spec", "containers", 0]


def test_the_gpu_patch_fits_the_schema_and_the_workers():
    workers = OBJECTS[f"Deployment/{GPU_PATCH['metadata']['name']}"]
    validate(workers | {"spec": workers["spec"] | GPU_PATCH["spec"]}, "1.37", strict=True)
    (patched,) = GPU_PATCH["spec"]["template"]["spec"]["containers"]
    assert patched["name"] == container("worker")["name"]  # Or it would add a second container.
    assert patched["image"] in {image["name"] for image in KUSTOMIZATION["images"]}


def test_the_kustomization_has_everything_but_the_training_job():
    assert {*KUSTOMIZATION["resources"]} == {*FILES} - {"training.yaml"}
    namespaces = {o["metadata"].get("namespace") for o in FILES["training.yaml"]}
    assert namespaces == {KUSTOMIZATION["namespace"]}


def test_each_selector_finds_its_own_pods_alone():
    for name, service in of_kind("Service").items():
        assert selected(service["selector"]) == {name}
        assert {port.get("targetPort", port["port"]) for port in service["ports"]} == ports(name)
    for name, owner in (of_kind("Deployment") | of_kind("StatefulSet")).items():
        assert selected(owner["selector"]["matchLabels"]) == {name}


def test_the_service_listens_on_its_ports_and_trains_nothing(options):
    given = options("recurra")
    assert (given["host"], given["jobs"]) == ("0.0.0.0", 0)
    assert {value for name, value in given.items() if name.endswith("port")} == ports("recurra")
    assert container("recurra")["readinessProbe"] == {"tcpSocket": {"port": given["port"]}}


def test_two_services_never_share_the_home():
    service = of_kind("Deployment")["recurra"]
    assert (service["replicas"], service["strategy"]["type"]) == (1, "Recreate")


def test_a_worker_has_the_services_queue():
    for name in ("RECURRA_DATABASE_URL", "PGPASSWORD"):
        assert environment("worker")[name] == environment("recurra")[name]
    assert environment("worker")["PGPASSWORD"] == environment("postgres")["POSTGRES_PASSWORD"]


def test_a_job_meets_its_own_memory_limit_before_the_pods(options):
    given = options("worker")
    gibibytes = int(container("worker")["resources"]["limits"]["memory"].removesuffix("Gi"))
    assert given["jobs"] * given["max_job_memory"] < gibibytes


@pytest.mark.parametrize("variable", ["RECURRA_DATABASE_URL", "MLFLOW_TRACKING_URI"])
def test_the_service_reaches_the_database_that_postgres_makes(variable):
    url = urlsplit(environment("recurra")[variable])
    made = environment(url.hostname)
    assert (url.username, url.path) == (made["POSTGRES_USER"], f"/{made['POSTGRES_DB']}")


@pytest.mark.parametrize("pod", ["worker", "train"])
def test_training_is_tracked_by_the_services_mlflow(options, pod):
    given = environment(pod)
    assert given["MLFLOW_TRACKING_URI"] == f"http://recurra:{options('recurra')['mlflow_port']}"
    assert given["MLFLOW_TRACKING_TOKEN"] == environment("recurra")["RECURRA_TOKEN"]


@pytest.mark.parametrize("pod", OURS)
def test_every_pod_of_ours_has_the_home_and_the_data_at_the_same_paths(pod):
    mounts = claims(pod)
    assert mounts[str(HOME.root)] == {"name": "home", "mountPath": str(HOME.root)}
    assert mounts["/data"]["name"] == "data"
    for mount in mounts.values():
        assert of_kind("PersistentVolumeClaim")[mount["name"]]["accessModes"] == ["ReadWriteMany"]


def test_tf_serving_sees_only_the_models_at_the_path_where_they_are_written():
    (mount,) = claims("tf-serving").values()
    assert (mount["name"], mount["readOnly"]) == ("home", True)
    assert Path(mount["mountPath"]) == HOME.root / mount["subPath"] == HOME.models
    arguments = set(container("tf-serving")["args"])
    assert arguments >= {f"--model_config_file={HOME.models / CONFIG}"}
    assert arguments >= {*COMPOSE["tf-serving"]["command"]}
    (waiting,) = PODS["tf-serving"]["spec"]["initContainers"]
    assert f"[ -f {HOME.models / CONFIG} ]" in waiting["command"][-1]


@pytest.mark.parametrize("pod", ["postgres", "tf-serving"])
def test_a_public_image_is_the_one_that_compose_runs(pod):
    assert container(pod)["image"] == COMPOSE[pod]["image"]


@pytest.mark.parametrize("pod", PODS)
def test_a_pod_has_no_privilege(pod):
    spec = PODS[pod]["spec"]
    assert spec["securityContext"]["runAsNonRoot"] is True
    assert spec["automountServiceAccountToken"] is spec["enableServiceLinks"] is False
    for each in spec["containers"] + spec.get("initContainers", []):
        assert each["securityContext"] == {
            "allowPrivilegeEscalation": False,
            "readOnlyRootFilesystem": True,
            "capabilities": {"drop": ["ALL"]},
        }


@pytest.mark.parametrize("pod", [*OURS, "tf-serving"])
def test_the_home_is_used_by_the_images_user(pod):
    context = PODS[pod]["spec"]["securityContext"]
    assert f"\nUSER {context['runAsUser']}:{context['runAsGroup']}\n" in DOCKERFILE
    assert context["fsGroup"] == context["runAsGroup"]


def test_secrets_are_only_referred_to():
    assert not any(name.startswith("Secret/") for name in OBJECTS)
    references = set()
    for name, value in (item for pod in PODS for item in environment(pod).items()):
        if re.search("TOKEN|PASSWORD", name):
            references.add("{name}/{key}".format(**value["secretKeyRef"]))
        elif "://" in value:
            assert urlsplit(value).password is None
    assert references == {"recurra/RECURRA_TOKEN", "recurra/POSTGRES_PASSWORD"}


def test_only_what_asks_for_the_token_is_open_to_strangers():
    expected = {
        "recurra": {*PODS, "stranger"},
        "postgres": {"recurra", "worker"},
        "tf-serving": set(),
        "train": {"train"},
    }
    for pod in PODS:
        for port in ports(pod):
            assert callers(pod, port) == expected[pod], (pod, port)
    assert callers("worker", 2222) == set()


def test_the_training_job_names_a_file_in_the_data_volume(options):
    assert str(Path(options("train")["job"]).parent) in claims("train")


def test_each_index_gets_a_tf_config_that_names_every_pod(monkeypatch):
    job, subdomain = of_kind("Job")["train"], PODS["train"]["spec"]["subdomain"]
    assert (job["completionMode"], job["parallelism"]) == ("Indexed", job["completions"])
    assert of_kind("Service")[subdomain]["clusterIP"] == "None"
    (port,) = ports("train")
    # An Indexed Job's pod has the host name JOB-INDEX.
    members = [f"train-{index}.{subdomain}:{port}" for index in range(job["completions"])]
    given = environment("train")
    # A value can refer only to the variables before it.
    (variable,) = list(given)[: list(given).index("TF_CONFIG")]
    assert given[variable]["fieldRef"] == {
        "fieldPath": "metadata.annotations['batch.kubernetes.io/job-completion-index']"
    }
    for index in range(job["completions"]):
        monkeypatch.setenv("TF_CONFIG", given["TF_CONFIG"].replace(f"$({variable})", str(index)))
        cluster = Cluster.current()
        assert (cluster.addresses, cluster.address) == (members, members[index])
        assert cluster.is_chief == (index == 0)


def test_a_wrong_job_file_is_not_tried_again():
    (rule,) = of_kind("Job")["train"]["podFailurePolicy"]["rules"]
    codes = {"operator": "In", "values": [InputError.exit_status]}
    assert rule == {"action": "FailJob", "onExitCodes": codes}
