//! The page's state under what a user can do to it, in set and in random order.

use std::collections::HashMap;

use protocol::reader::{Refusal, Summary};
use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64;
use record::{Clock, Event, Timeline, Value, read::Mapping};
use wardcast_lesson::{
    Case, History, Lesson, Stage, library, link,
    workspace::{Id, Mode, ModelChoice, Outcome, Place, Workspace},
};

fn pulse(value: f64) -> Event {
    Event::new(0.0, "Heart rate", Value::Number(value))
}

fn lesson(title: &str) -> Lesson {
    let stage = |value| Stage { findings: vec![pulse(value)], ..Stage::default() };
    let mut case = Case::blank("chest-pain");
    case.stages = vec![stage(60.0), stage(70.0)];
    Lesson::new(title, vec![case.clone(), case])
}

fn mapping(mark: &str) -> Mapping {
    Mapping { ignore: vec![mark.into()], ..Mapping::default() }
}

fn shipped() -> Workspace {
    Workspace::new(library().take(2).collect())
}

/// Answers the reading that is under way, and gives its id.
fn finish(workspace: &mut Workspace) -> Id {
    let id = workspace.data.attempt().unwrap().reading.id;
    workspace.data.finish_reading(id, Ok(Summary { patients: 1, ..Summary::default() }));
    id
}

fn with_data() -> (Workspace, Id) {
    let mut workspace = shipped();
    workspace.data.open("ward.csv".into(), |_| {});
    let reading = finish(&mut workspace);
    (workspace, reading)
}

fn record(patient: &str) -> Timeline {
    Timeline::new(patient, Clock::Numbers, vec![pulse(80.0)])
}

#[test]
fn a_what_if_is_never_saved_into_the_lesson_nor_given_its_answer() {
    let mut workspace = shipped();
    let before = workspace.save_lesson().unwrap();
    workspace.edit(None, |case| case.stages.truncate(4));
    assert_eq!(workspace.save_lesson().unwrap(), before);
    assert!(workspace.save_case().unwrap().text.contains("Repeat troponin"));

    let shared =
        link::unpack(&link::pack(&workspace.standalone()).unwrap()).unwrap().cases.remove(0);
    assert_eq!((shared.stages.len(), &*shared.title), (4, "Tightness on the stairs (what if)"));
    assert!(shared.diagnosis.is_empty() && shared.teaching_points.is_empty());

    workspace.change_history(History::reset);
    workspace.edit(None, |case| case.population = Some("rich in rare disease".into()));
    let shared = workspace.standalone();
    assert_eq!((&*shared.diagnosis, shared.population.is_some()), ("NSTEMI", true));
}

#[test]
fn following_the_tree_while_writing_drops_no_written_stage() {
    let mut workspace = shipped();
    workspace.write_case(workspace.standalone());
    let before = workspace.save_lesson().unwrap();
    workspace.follow(vec![pulse(90.0)]);
    assert_eq!((workspace.case().stages.len(), workspace.mode()), (1, Mode::Explore));
    assert_eq!(workspace.save_lesson().unwrap(), before);
}

#[test]
fn a_presentation_tells_the_answer_only_at_the_written_end() {
    let mut workspace = shipped();
    workspace.set_mode(Mode::Present);
    workspace.show_stage(2);
    workspace.forward();
    workspace.follow(vec![pulse(90.0)]);
    assert!(workspace.is_revealed() && workspace.is_last_stage() && !workspace.is_answer_due());

    workspace.change_history(History::undo);
    workspace.show_stage(5);
    assert!(!workspace.is_answer_due());
    workspace.forward();
    assert!(workspace.is_answer_due());
}

#[test]
fn unsaved_work_is_tracked_for_each_lesson() {
    let mut workspace = shipped();
    workspace.write_case(Case::blank("icu"));
    workspace.show(Place::Lesson(0, 0));
    workspace.save_lesson().unwrap();
    assert!(workspace.is_unsaved());

    workspace.show(Place::Lesson(2, 0));
    workspace.set_mode(Mode::Write);
    workspace.edit(None, |case| case.origin = Some(12.0));
    let saved = Lesson::parse(&workspace.save_lesson().unwrap().text).unwrap();
    assert_eq!((saved.cases[0].origin, workspace.is_unsaved()), (Some(12.0), false));
    workspace.change_history(History::undo);
    assert!(workspace.is_unsaved());
    workspace.change_history(History::redo);
    assert!(!workspace.is_unsaved());
}

#[test]
fn a_run_outlasts_a_patient_a_new_moment_and_a_refused_file() {
    let (mut workspace, reading) = with_data();
    let run = workspace.data.start_run().unwrap();
    workspace.show_patient(reading, record("a"), None);
    workspace.data.dataset_mut().unwrap().as_of = "2".into();
    for outcome in [Err(Refusal::default()), Ok(Summary::default())] {
        workspace.data.open("weights.pt".into(), |_| {});
        let attempt = workspace.data.attempt().unwrap().reading.id;
        workspace.data.finish_reading(attempt, outcome);
        assert_eq!(workspace.place(), Place::Lesson(0, 0));
    }

    workspace.data.give_up_attempt();
    assert_eq!(workspace.data.dataset().unwrap().run(), Some(&run));
    assert_eq!(workspace.case().title, "Patient a");
}

#[test]
fn data_is_read_with_its_models_mapping_unless_the_user_gives_one() {
    let (mut workspace, _) = with_data();
    let model = ModelChoice { name: "ward".into(), mapping: Some(mapping("stored")) };
    workspace.data.choose(|choices| choices.model = Some(model));
    assert!(workspace.data.dataset().is_none());
    assert_eq!(workspace.data.choices().mapping_in_use(), mapping("stored"));
    finish(&mut workspace);
    workspace.data.read_again(mapping("given"));
    assert_eq!(workspace.data.choices().mapping_in_use(), mapping("given"));
}

/// What a user would say is so, kept apart from the workspace. Every mapping, model, moment and
/// patient is named after the files or the reading that it was given for.
struct Session {
    workspace: Workspace,
    random: Pcg64,
    /// The name of the files in front, or of the next to be opened.
    files: String,
    opened: usize,
    /// Readings and runs that were started, and may answer at any time.
    readings: Vec<Id>,
    runs: Vec<(Id, Id)>,
    /// Each case's title as it was last written, and as it was last saved.
    titles: HashMap<(usize, usize), (String, Option<String>)>,
}

impl Session {
    fn pick<T: Copy>(&mut self, items: &[T]) -> Option<T> {
        // Mostly the latest, so that sessions get far.
        let from = if self.random.random_bool(0.7) { items.len().checked_sub(1)? } else { 0 };
        (!items.is_empty()).then(|| items[self.random.random_range(from..items.len())])
    }

    fn name_the_next_files(&mut self) {
        self.opened += 1;
        self.files = format!("files {}", self.opened);
    }

    fn use_data(&mut self) {
        let (files, is_heads) = (self.files.clone(), self.random.random_bool(0.5));
        let (reading, run) = (self.pick(&self.readings.clone()), self.pick(&self.runs.clone()));
        let data = &mut self.workspace.data;
        let in_use = data.dataset().map(|dataset| dataset.reading().id);
        match (self.random.random_range(0..15), reading) {
            (0, _) => {
                if data.reading().is_some() {
                    self.name_the_next_files();
                }
                self.workspace.data.open(self.files.clone(), |_| {});
            }
            (1, _) => {
                data.close();
                self.name_the_next_files();
            }
            (2, _) => data.choose(|choices| choices.use_mapping_file(mapping(&files))),
            (3, _) => data.read_again(mapping(&files)),
            (4, _) => {
                let model = ModelChoice { mapping: is_heads.then(|| mapping(&files)), name: files };
                data.choose(|choices| choices.model = Some(model));
            }
            (5, _) if data.attempt().is_some() => {
                data.give_up_attempt();
                match data.reading() {
                    Some(reading) => self.files = reading.name.clone(),
                    None => self.name_the_next_files(),
                }
            }
            (6, Some(id)) => data.finish_reading(id, Err(Refusal::default())),
            (7..=9, Some(id)) => data.finish_reading(id, Ok(Summary::default())),
            (10, _) => self.runs.extend(data.start_run().map(|run| run.id).zip(in_use)),
            (11, _) => {
                if let Some((id, reading)) = run
                    && let Some(run) = data.run_mut(id)
                {
                    run.outcome = Outcome::Failed(format!("{reading:?}"));
                }
            }
            (12, _) => {
                if let Some(dataset) = data.dataset_mut() {
                    dataset.as_of = format!("{:?}", dataset.reading().id);
                }
            }
            (_, Some(id)) => self.workspace.show_patient(id, record(&format!("{id:?}")), None),
            (_, None) => {}
        }
        self.readings.extend(self.workspace.data.attempt().map(|attempt| attempt.reading.id));
    }

    fn use_lessons(&mut self, step: usize) {
        let workspace = &mut self.workspace;
        let (place, is_writing) = (workspace.place(), workspace.mode() == Mode::Write);
        let key = match place {
            Place::Lesson(lesson, case) => Some((lesson, case)),
            Place::Patient(_) => None,
        };
        match self.random.random_range(0..14) {
            0 => workspace.open_lesson(lesson("Opened")),
            1 => {
                workspace.write_case(Case::blank("chest-pain"));
                let Place::Lesson(lesson, case) = workspace.place() else { panic!("no lesson") };
                self.titles.insert((lesson, case), ("New case".into(), None));
            }
            2 => {
                let lesson = self.random.random_range(0..workspace.lessons().len());
                let case = self.random.random_range(0..workspace.lessons()[lesson].cases.len());
                workspace.show(Place::Lesson(lesson, case));
            }
            3 | 4 => {
                let modes = [Mode::Explore, Mode::Write, Mode::Present, Mode::Data];
                workspace.set_mode(modes[self.random.random_range(0..modes.len())]);
            }
            5 | 6 if is_writing => {
                workspace.edit(None, |case| case.title = format!("Title {step}"))
            }
            5 | 6 => workspace.edit(None, |case| {
                case.authorship = format!("{place:?}");
                case.stages.truncate(1);
            }),
            7 => workspace.change_history(History::undo),
            8 => workspace.change_history(History::redo),
            9 => workspace.forward(),
            10 => workspace.back(),
            11 => workspace.substitute(format!("for lesson {:?}", key.map(|(lesson, _)| lesson))),
            choice => {
                let is_whole = choice == 12;
                let saved = if is_whole { workspace.save_lesson() } else { workspace.save_case() };
                assert_eq!(saved.is_ok(), key.is_some());
                assert!(
                    saved.iter().all(|file| !file.text.contains("Lesson(")),
                    "a what-if is saved"
                );
                for (other, (written, saved)) in &mut self.titles {
                    if key.is_some_and(|key| key == *other || is_whole && key.0 == other.0) {
                        *saved = Some(written.clone());
                    }
                }
            }
        }
        if let Some(key) = key.filter(|_| is_writing && workspace.place() == place)
            && workspace.mode() == Mode::Write
        {
            let opened = || ("New case".to_owned(), Some("New case".to_owned()));
            self.titles.entry(key).or_insert_with(opened).0 = workspace.case().title.clone();
        }
    }

    fn check(&self) {
        let (workspace, data) = (&self.workspace, &self.workspace.data);
        let choices = data.choices();
        assert!(choices.mapping_in_use().ignore.iter().all(|mark| *mark == self.files));
        assert!(choices.model.iter().all(|model| model.name == self.files));
        if let Some(dataset) = data.dataset() {
            let (id, mark) = (dataset.reading().id, format!("{:?}", dataset.reading().id));
            assert!(dataset.as_of.is_empty() || dataset.as_of == mark);
            assert!(dataset.run().iter().all(|run| self.runs.contains(&(run.id, id))));
            let outcome = dataset.run().map(|run| &run.outcome);
            assert!(!matches!(outcome, Some(Outcome::Failed(given)) if *given != mark));
        }

        let (place, case) = (workspace.place(), workspace.case());
        assert!(case.authorship.is_empty() || case.authorship == format!("{place:?}"));
        match place {
            Place::Patient(_) => {
                let dataset = data.dataset().expect("a patient outlives the data");
                assert_eq!(case.title, format!("Patient {:?}", dataset.reading().id));
                assert!(["icu", &self.files].contains(&workspace.model()));
            }
            Place::Lesson(lesson, _) => {
                let substitute = format!("for lesson {:?}", Some(lesson));
                assert!(["chest-pain", &substitute].contains(&workspace.model()));
            }
        }
        assert!(!workspace.is_revealed() || workspace.mode() == Mode::Present);

        for (lesson, open) in workspace.lessons().iter().enumerate() {
            for (index, case) in open.cases.iter().enumerate() {
                let titles = self.titles.get(&(lesson, index));
                assert_eq!(case.written().title, titles.map_or("New case", |it| &it.0));
                assert_eq!(case.written().authorship, "", "a what-if is written");
                let is_unsaved =
                    titles.is_some_and(|(written, saved)| saved.as_ref() != Some(written));
                assert_eq!(case.is_unsaved(), is_unsaved);
                assert!(!is_unsaved || workspace.is_unsaved() && !open.is_shipped);
            }
        }
    }
}

#[test]
fn nothing_is_carried_from_one_document_to_another() {
    let (mut with_patient, mut with_run, mut with_what_if) = (0, 0, 0);
    for seed in 0..400 {
        let mut session = Session {
            workspace: Workspace::new(vec![lesson("Shipped")]),
            random: Pcg64::seed_from_u64(seed),
            files: "files 0".into(),
            opened: 0,
            readings: Vec::new(),
            runs: Vec::new(),
            titles: HashMap::new(),
        };
        println!("seed {seed}");
        for step in 0..150 {
            if session.random.random_bool(0.5) {
                session.use_data()
            } else {
                session.use_lessons(step)
            }
            session.check();
            let workspace = &session.workspace;
            with_patient += usize::from(workspace.lesson().is_none());
            with_run += usize::from(workspace.data.dataset().is_some_and(|it| it.run().is_some()));
            with_what_if += usize::from(workspace.unedited().is_some());
        }
    }
    let reached = [with_patient, with_run, with_what_if];
    assert!(
        reached.iter().all(|&states| states > 1000),
        "too few states were reached: {reached:?}"
    );
}
