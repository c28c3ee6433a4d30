import json
from collections import Counter
from pathlib import Path
from random import Random

import pandas as pd
import pytest
from hypothesis import given, settings, strategies as st
from PIL import ExifTags, Image

from drivetrust import BuildStudy, Study, UserError, building
from drivetrust._data import best_constant, grouped
from drivetrust._sources import read_questions
from drivetrust._study import packaged_workbench
from drivetrust.building import read_boxes, right_answer
from drivetrust.building._categories import noun_of, plural, with_article
from own_notebooks import execute_here
from scripted_writer import write

HEADER = "image,category,x1,y1,x2,y2"
NOTEBOOK = packaged_workbench() / "notebooks" / "build_questions.ipynb"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Image.new("RGB", (200, 100)).save("a.png")
    return tmp_path


def study_of(content, **keys):
    """Of a table's text, or of JSON."""
    file = Path("boxes.csv" if isinstance(content, str) else "boxes.json")
    file.write_text(content if isinstance(content, str) else json.dumps(content), "utf-8")
    return BuildStudy("build_questions", boxes=file, **keys)


def counted(*boxes, header=HEADER, **keys):
    """For boxes in one image, the clear and doubtful ones of each noun."""
    study = study_of("\n".join([header, *(f"a.png,{box}" for box in boxes)]), **keys)
    counts = building.count_boxes(study.boxes, categories=study.params.categories)
    return {row.category: (row.clear, row.doubtful) for row in counts.itertuples()}


def questions_of(study, **options):
    return study.keep("boxes", building.from_boxes(building.count_boxes(study.boxes), **options))


def as_coco(table):
    """With ids in order of appearance, and a category that has no box."""
    images, labels, rides = (list(table[name].unique()) for name in ("image", "category", "ride"))
    ride_of = dict(zip(table["image"], table["ride"], strict=True))
    return {
        "videos": [{"id": n, "name": name} for n, name in enumerate(rides)],
        "images": [
            {"id": n, "file_name": name, "video_id": rides.index(ride_of[name])}
            for n, name in enumerate(images)
        ],
        "categories": [{"id": n, "name": name} for n, name in enumerate([*labels, "tram"]) if name],
        "annotations": [
            {
                "image_id": images.index(row.image),
                "category_id": labels.index(row.category),
                "bbox": [row.x1, row.y1, row.x2 - row.x1, row.y2 - row.y1],
            }
            for row in table.itertuples()
            if row.category
        ],
    }


@pytest.fixture
def streets():
    """60 images of 12 rides, some empty. One box in eight is 4 pixels high, and too small."""
    random, rows = Random(0), []
    for number in range(60):
        where = f"r{number % 12}-{number}.png", f"r{number % 12}"
        Image.new("RGB", (200, 100)).save(where[0])
        labels = ["car"] * random.randrange(6) + ["traffic_light"] * random.choice([0, 0, 1, 2])
        for n, label in enumerate(labels):
            rows.append((*where, label, 20 * n, 10, 20 * n + 15, random.choice([14, *[50] * 7])))
        rows += [(*where, "", *[None] * 4)] * (not labels)
    return pd.DataFrame(rows, columns=["image", "ride", "category", "x1", "y1", "x2", "y2"])


def assert_true_and_at_chance(questions, table, least_height):
    for question in questions:
        label = question.columns["category"].replace(" ", "_").removesuffix("cycle")
        own = table[table["image"].eq(question.images[0].name)]
        own = own[own["category"].str.startswith(label)]
        large = own["y2"] - own["y1"] >= least_height
        if question.kind == "choice":
            assert large.all() and right_answer(question) == str(len(own))
        else:
            assert large.any() if question.answer == "yes" else own.empty
    for own in grouped(questions, lambda question: question.text):
        answers = Counter(question.answer for question in own)
        assert set(answers) == set(own[0].options or ["yes", "no"])
        assert len(set(answers.values())) == 1
    constants = best_constant(questions)
    assert constants.best.accuracy == pytest.approx(constants.chance)


@pytest.mark.parametrize("limit", [None, 25])
def test_answers_are_true_and_the_words_alone_give_chance(streets, limit):
    questions = questions_of(study_of(streets.to_csv(index=False)), limit=limit)
    assert_true_and_at_chance(questions, streets, 7)
    assert 22 <= len(questions) <= 25 if limit else len(questions) > 80
    assert {question.stem for question in questions} == {
        "Is there a car in the image?",
        "Is there a traffic light in the image?",
        "How many cars are in the image?",
        "How many traffic lights are in the image?",
    }


def test_the_draw_depends_on_the_seed_and_not_on_format_or_order(streets):
    table, shuffled = streets.to_csv(index=False), streets.sample(frac=1, random_state=0)
    questions = questions_of(study_of(table))
    assert questions_of(study_of(as_coco(shuffled))) == questions
    assert questions_of(study_of(shuffled.to_dict("records"))) == questions
    assert questions_of(study_of(table), seed=1) != questions
    counts = building.count_boxes(study_of(table).boxes)
    assert [draft.question for draft in building.from_boxes(counts[::-1])] == questions


def test_small_thin_covered_and_crowded_boxes_are_doubtful():
    boxes = ["bus,0,0,50,50,0", "cone,60,0,70,7,", "cone,80,0,90,6.9,0", "pole,100,0,102,90,0"]
    boxes += ["dog,10,10,30,40,0", "cow,120,0,190,90,1", "bus,0,0,50,50,0", "cat,0,95,50,140,0"]
    assert counted(*boxes, header=f"{HEADER},iscrowd") == {
        "bus": (1, 0),  # A repeated row is one box.
        "cone": (1, 1),
        **dict.fromkeys(["pole", "dog", "cow", "cat"], (0, 1)),
    }
    for height, expected in {30: (1, 0), 31: (0, 1), 0.3: (1, 0), 0.31: (0, 1)}.items():
        assert counted("car,0,0,30,30", min_box_height=height) == {"car": expected}


def side_by_side(*labels):
    return [f"{label},{20 * n},0,{20 * n + 15},50" for n, label in enumerate(labels)]


def test_what_could_pass_for_a_category_is_doubtful_for_it():
    boxes = side_by_side("Person", "rider", "car", "truck", "police_car")
    assert counted(*boxes) == {
        "person": (1, 1),
        "rider": (1, 0),
        "car": (1, 2),
        "truck": (1, 0),
        "police car": (1, 1),
    }
    assert counted(*boxes, categories=["Cars"]) == {"car": (1, 2)}
    assert counted(*boxes, categories={"person": "human", "rider": "human"}) == {"human": (2, 0)}
    assert counted(*side_by_side("cone", "bus", "DontCare", "other vehicle")) == {
        "cone": (1, 1),
        "bus": (1, 2),
    }
    assert counted(*side_by_side(0, 1, 2), categories={0: "car", 1: "van"})["car"] == (1, 1)


@pytest.mark.parametrize(
    ("label", "one", "many"),
    [
        ("traffic_light", "a traffic light", "traffic lights"),
        ("TrafficSigns", "a traffic sign", "traffic signs"),
        ("BUS", "a bus", "buses"),
        ("people", "a person", "people"),
        ("ambulance", "an ambulance", "ambulances"),
        ("utility-pole", "a utility pole", "utility poles"),
        ("suv", "an SUV", "SUVs"),
        ("motor", "a motorcycle", "motorcycles"),
        ("coupe\N{COMBINING ACUTE ACCENT}", "a coupé", "coupés"),
    ],
)
def test_labels_become_english(label, one, many):
    assert (with_article(noun_of(label)), plural(noun_of(label))) == (one, many)


@pytest.mark.parametrize(
    "table",
    [
        "filename,width,height,class,xmin,ymin,xmax,ymax\na.png,200,100,car,20,10,60,40",
        "Image Path,Label,X Min,Y Min,X Max,Y Max\n./a.png,car,20,10,60,40",
        "image,label,x0,y0,x1,y1\na.png,car,20,10,60,40",
        "image,label,x,y,w,h\na.png,car,20,10,40,30",
        "image,label,bbox_x,bbox_y,bbox_width,bbox_height,width,height\na.png,car,20,10,40,30,9,9",
        "image,label,x_center,y_center,width,height\na.png,car,0.2,0.25,0.2,0.3",
        "Depot\n\nimage;label;left;top;right;bottom\na.png;car;0,1;0,1;0,3;0,4",
    ],
)
def test_a_table_may_spell_its_box_in_many_ways(table):
    [one] = study_of(table).boxes
    assert (one.image.name, one.boxes) == ("a.png", (("car", 20, 10, 60, 40, False, True),))


@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.lists(st.integers(200, 400_000), min_size=4, max_size=4), st.sampled_from([",.", ".,"]))
def test_numbers_survive_the_marks_of_a_spreadsheet(tmp_path_factory, hundredths, marks):
    numbers = [number / 100 for number in sorted(hundredths)]
    cells = ";".join(f"{number:,.2f}" for number in numbers).translate(str.maketrans(",.", marks))
    file = tmp_path_factory.mktemp("numbers") / "boxes.csv"
    file.write_text(f"{HEADER.replace(',', ';')}\na.png;car;{cells}")
    assert list(read_boxes(file, None)[0].boxes[0][1:5]) == numbers


def coco(image=(), **annotation):
    return {
        "images": [{"id": 1, "file_name": "a.png", **dict(image)}],
        "categories": [{"id": 3, "name": "car"}],
        "annotations": [{"image_id": 1, "category_id": 3, "bbox": [0, 0, 50, 50], **annotation}],
    }


def test_coco_crowds_and_sizes_are_honoured():
    def is_clear(content):
        return study_of(content).boxes[0].boxes[0].clear

    assert is_clear(coco(iscrowd=0)) and not is_clear(coco(iscrowd=1))
    assert not is_clear(coco({"width": 2000, "height": 1000}))  # The image was shrunk since.


def test_a_turned_photograph_is_measured_upright():
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    Image.new("RGB", (200, 100)).save("b.jpg", exif=exif)
    assert study_of(f"{HEADER}\nb.jpg,car,0,0,50,190").boxes[0].size == (100, 200)


def test_scenes_come_from_the_pattern_or_the_file(capsys):
    def scene(content, **keys):
        return study_of(content, **keys).boxes[0].scene

    assert scene(coco({"video_id": 0})) == "0"
    assert scene(coco({"seq_id": "s"})) == "s"
    assert scene(coco({"seq_id": "s"}), scene_pattern="[a-z]") == "a"
    assert scene(coco(), scene_pattern=r"\.(.)") == "p"
    rows = "a.png,car,0,0,9,9,day 1\na.png,bus,0,0,9,9,day\N{NO-BREAK SPACE}1\na.png,van,0,0,9,9,"
    assert scene(f"{HEADER},scene\n{rows}") == "day 1"
    assert "no scene" not in capsys.readouterr().out
    assert scene(coco()) == "" and "1 of 1 images have no scene" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("content", "keys", "message"),
    [
        (f"{HEADER}\na.png,car,0,0,n/a,9", {}, "line 2: x2 is 'n/a'; write a number"),
        (f'{HEADER}\na.png,car,0,0,"1,125",9', {}, "line 2: x2 is '1,125'"),
        (f"{HEADER}\na.png,car,50,50,20,20", {}, "line 2: read as x1, y1, x2, y2, .* negative"),
        (f"{HEADER}\na.png,,0,0,9,9", {}, "line 2: the image or category is blank"),
        (f"{HEADER}\na.png,,,,,", {}, "holds no boxes"),
        (f"{HEADER}\na.png,car,300,0,400,90", {}, "outside their image, first in a.png, of 200"),
        (f"{HEADER}\nb.png,car,0,0,9,9", {}, "b.png is missing.*correct `images`"),
        (f"{HEADER}\nb.png,car,0,0,9,9", {"missing_images": "skip"}, "No image of"),
        (f"{HEADER},crowd\na.png,car,0,0,9,9,some", {}, "crowd is 'some'; write 0 or 1"),
        (f"{HEADER},ride\na.png,car,0,0,9,9,p\na.png,,,,,,q", {}, "line 3: .* scene 'p' above"),
        (f"{HEADER}\na.png,2,0,0,9,9", {}, "'2' has no name.*`categories: {2: car}`"),
        ("image,label,bbox\na.png,car,0 0 9 9", {}, "no four columns for a box"),
        ("image,label,x,y,w,h\na.png,car,.5,.5,.2,.2", {}, "centre, as in YOLO"),
        (coco(image_id=2), {}, "`annotations`, entry 1: `images` has no id '2'"),
        (coco(bbox=None), {}, "`bbox` is not"),
        (coco({"file_name": None}), {}, "`images`, entry 1: `file_name` is missing"),
        ({"annotations": []}, {}, "has no list `categories`"),
        ({**coco(), "images": [{"id": 1, "file_name": n} for n in "ab"]}, {}, "id '1' is taken"),
        ({**coco(), "images": [{"id": n, "file_name": "a"} for n in (1, 2)]}, {}, "listed twice"),
        (coco(), {"categories": ["cat"]}, "no box is labelled 'cat'; did you mean 'car'"),
        (coco(), {"scene_pattern": "("}, "no regular expression"),
        (coco(), {"scene_pattern": r"\d+"}, "finds no scene in a.png"),
        (coco(), {}, "No question is left .* lower `min_box_height`"),
    ],
)
def test_a_mistake_is_named_with_its_remedy(content, keys, message):
    with pytest.raises(UserError, match=message):
        study = study_of(content, **keys)
        counts = building.count_boxes(study.boxes, categories=study.params.categories)
        study.save(study.keep("boxes", building.from_boxes(counts)))


def test_images_need_boxes_or_a_writer_who_then_gets_their_scenes(folder):
    with pytest.raises(UserError, match=r"`images` needs a model to write.*or give their `boxes`"):
        BuildStudy("build_questions", images=folder)
    [frame] = study_of(coco({"scene": "depot"}), images=folder, writer=write).frames
    assert (frame.image.name, frame.scene) == ("a.png", "depot")


def test_the_notebook_writes_a_file_that_a_study_reads(streets, folder):
    streets.drop(columns="ride").to_csv("boxes.csv", index=False)
    keys = {"boxes": "boxes.csv", "images": str(folder), "scene_pattern": "^[^-]+"}
    done = execute_here(NOTEBOOK, parameters=keys)
    saved = read_questions(done["study"].file).questions
    assert [(q.text, q.answer, q.flags) for q in saved] == [
        (q.text, q.answer, ()) for q in done["boxed"]
    ]
    assert {question.scene for question in saved} == set(streets["ride"])
    table = done["run"].table("build_questions_boxes").set_index("category")
    assert table.loc["car", "no"] == 60 - streets.query("category == 'car'")["image"].nunique()
    assert table["questions"].sum() == len(saved)
    assert (done["run"].folder / "figures" / "build_questions_boxes.png").is_file()


def test_a_copy_of_the_released_notebook_says_that_it_cannot_read_boxes(streets, monkeypatch):
    monkeypatch.setattr(Study, "figure", lambda *_: None)
    streets.to_csv("boxes.csv", index=False)
    copy = Path(__file__).parents[1] / "release/0.1.0-workbench/notebooks/build_questions.ipynb"
    with pytest.raises(UserError, match="This notebook does not read `boxes`"):
        execute_here(copy, parameters={"boxes": "boxes.csv"})


def test_bdd100k_gives_the_same_true_questions_as_a_table_and_as_coco(shared_data):
    file, images = shared_data / "bdd100k/boxes.csv", shared_data / "bdd100k/images"
    table = pd.read_csv(file).assign(ride=lambda rows: rows["image"].str[:8])
    study = BuildStudy("build_questions", boxes=file, images=images, scene_pattern="^[^-]+")
    questions = questions_of(study)
    assert len(questions) > 500
    assert questions_of(study_of(as_coco(table), images=images)) == questions
    assert_true_and_at_chance(questions, table, 50.39)
