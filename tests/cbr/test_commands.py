"""The dialogue, `mlw ask` and `mlw cases`."""

import shutil

import pytest
from support import PENGUINS, ROOT

import mlflowlang as mlw


@pytest.fixture
def doctor(folder):
    shutil.copy(ROOT / "workflows/cbr/diagnosis.mlw", "flow.mlw")
    return mlw.run("flow.mlw")["doctor"]


def test_the_first_question_has_the_highest_mutual_information():
    from sklearn.metrics import mutual_info_score

    source = (
        PENGUINS
        + 'cbr guess { data = penguins, target = "species", features = ["year", "island"] }'
    )
    run = mlw.run_source(source)
    question, birds = run["guess"].dialogue().question, run["penguins"]
    assert (question.attribute, question.choices) == ("island", ["Biscoe", "Dream", "Torgersen"])
    nats = mutual_info_score(birds["island"], birds["species"])
    assert question.gain == pytest.approx(nats / 0.6931471805599453)


def test_every_known_fault_is_found_without_asking_everything(doctor):
    asked = []
    for case in doctor.cases().to_dicts():
        dialogue = doctor.dialogue()
        while dialogue.question:
            dialogue.answer(case[dialogue.question.attribute])
        assert dialogue.solution() == {"fault": case["fault"]}
        asked.append(len(dialogue.answers))
    assert sum(asked) / len(asked) < 3


def test_knowing_nothing_ends_with_no_solution(doctor):
    dialogue = doctor.dialogue()
    while dialogue.question:
        dialogue.answer(None)
    assert len(dialogue.answers) == 4
    assert dialogue.solution() is None


def test_what_formulas_read_is_asked_too():
    reasoner = mlw.run_source("""
        dataset cases { columns = ["kind", "n", "cost"], rows = [["a", 2, 10.5], ["b", 4, 90.5]] }
        cbr base {
          data = cases, target = "cost", features = ["kind"]
          retrieve { where = case.cost <= query.budget }
          reuse { adapt { cost = case.cost * query.n / case.n } }
        }""")["base"]
    dialogue = reasoner.dialogue()
    assert dialogue.question.attribute == "budget"
    assert dialogue.answer(None).attribute == "kind"
    assert dialogue.answer("b").attribute == "n"
    assert dialogue.answer("8") is None
    assert dialogue.solution() == {"cost": 181}
    dialogue.answer(50, "budget")
    assert dialogue.solution() is None


@pytest.mark.parametrize(
    ("ending", "learned"),
    [("accept\n", []), ("c\nloose gear\n", ["loose gear"]), ("\n", []), ("", [])],
)
def test_ask_retains_only_what_is_confirmed(ending, learned, doctor, cli):
    done = cli("ask", "flow.mlw", "doctor", "light=blinking", input="GRINDING\n" + ending)
    assert "noise? (" in done.output
    assert "fault  paper jam" in done.output
    assert done.exit_code == (0 if ending else 130)
    assert ("already known as case R3" in done.output) == (ending == "accept\n")
    assert doctor.cases(learned=True)["fault"].to_list() == learned


def test_ask_asks_again_after_an_answer_of_the_wrong_type(cli, folder):
    source = (
        PENGUINS + 'cbr guess { data = penguins, target = "species", features = ["body_mass_g"] }'
    )
    (folder / "flow.mlw").write_text(source)
    done = cli("ask", "flow.mlw", "guess", input="heavy\n6000\n")
    assert done.output.count("body_mass_g? (number)") == 2
    assert "species  Gentoo" in done.output


def test_cases_are_added_corrected_listed_and_forgotten(doctor, cli, folder):
    def cases(*words):
        done = cli("cases", "flow.mlw", "doctor", *words)
        assert done.exit_code == 0, done.output
        return done.stdout.splitlines()

    (folder / "new.csv").write_text("Light;Noise;Fault\r\noff;quiet;fuse\r\noff;quiet;fuse\r\n")
    assert cases("add", "new.csv") == [
        "retained as case learned-1; it conflicts with a known case",
        "already known as case learned-1",
    ]
    assert cases("conflicts")[1] == "learned-1,R1,1.0,fuse,power cable"
    cases("add", "job=N1", "page=torn", "feeds=true", "fault==1+1")
    cases("correct", "R3", "fault=stuck label")
    cases("forget", "learned-1", "R1")
    assert cases("list", "--learned")[1:] == [
        "R3,blinking,false,,grinding,stuck label",
        "N1,,true,torn,,'=1+1",
    ]
    assert len(cases("conflicts")) == 1
    assert cases() == cases("list")
    assert len(cases()) == 1 + 12


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["docter", "list"], "did you mean `doctor`"),
        (["verdict", "list"], "has no reasoner `verdict`"),
        (["repairs", "list"], "has no reasoner `repairs`"),
        (["doctor", "forget", "-4"], 'there is no case "-4"'),
        (["doctor", "add", "light=off"], 'has no "fault"'),
        (["doctor", "add", "absent.csv"], "there is no file"),
        (["doctor", "correct", "R1", "falut=x"], 'did you mean "fault"'),
    ],
)
def test_cases_refuses(words, message, doctor, cli, folder):
    done = cli("cases", "flow.mlw", *words)
    assert done.exit_code == 2
    assert message in done.output
    assert doctor.cases(learned=True).is_empty()


def test_a_change_without_a_store_is_refused(cli, folder):
    (folder / "flow.mlw").write_text(PENGUINS + 'cbr guess { data = penguins, target = "species" }')
    done = cli("cases", "flow.mlw", "guess", "add", "island=Dream", "species=Emperor")
    assert done.exit_code == 2
    assert "the change would be lost" in done.output


def test_add_says_which_columns_it_leaves_out(doctor, cli):
    done = cli("cases", "flow.mlw", "doctor", "add", "page=torn", "fault=staple", "weather=wet")
    assert done.stdout == "retained as case learned-1\n"
    assert 'no column "weather"' in done.stderr


def test_a_syntax_error_is_shown_at_its_line(cli, folder):
    (folder / "bad.mlw").write_text("cbr c { data = [")
    done = cli("cases", "bad.mlw", "c")
    assert done.exit_code == 2
    assert "bad.mlw:1:16" in done.stderr
