from prometheus_client.parser import text_string_to_metric_families


async def scrape(rig, *, fresh=True):
    """Each sample's value, by its name followed by its labels' values."""
    rig.clock.ahead += 5 * fresh
    answer = await rig.call("GET", "/metrics", key=None)
    assert answer.status == 200
    samples = (sample for family in text_string_to_metric_families(answer.body) for sample in family.samples)
    return {" ".join([each.name, *each.labels.values()]).removeprefix("nodgate_"): each.value for each in samples}
